import type { ClientClass } from "../hosting/sessions.ts";

/** Makes a client in a region, with the operator's own credentials. */
export type Clients = <Client>(Client: ClientClass<Client>, region: string) => Client;

/** What `--sandbox` puts in the place of AWS, before the command runs. */
export const surroundings: { clients?: Clients } = {};

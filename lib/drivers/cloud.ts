/** What the cloud loops need of a driver. */
export type CloudCapabilities = object;

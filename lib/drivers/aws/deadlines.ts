const NOTICE_MS = 120_000;
/** A hop between regions may give an event a later time than it had, and clocks differ. */
const MARGIN_MS = 10_000;

export const shortlyBefore = (announcedEnd: number): number => announcedEnd - MARGIN_MS;

/** EC2 gives two minutes from its warning, but starts to hibernate an instance at once. */
export function deadlineAfter(warnedAt: number, hibernates = false): number {
  return hibernates ? warnedAt : shortlyBefore(warnedAt + NOTICE_MS);
}

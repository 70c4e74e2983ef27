// Numbers in words. JSON carries the protos' 64-bit integers as strings, so each function takes those too.

const grouped = new Intl.NumberFormat("en");

export const count = (number) => grouped.format(number);

export const counted = (number, one, many = `${one}s`) => `${count(number)} ${Number(number) === 1 ? one : many}`;

export const isKnown = (value) => value !== undefined && value !== null;

/** Takes a value from 0 to 100. It never rounds up to 100, which would promise no mistake at all. */
export function percent(value, digits = 1) {
  if (!isKnown(value)) return "–";
  return `${(value < 100 ? Math.min(value, 100 - 10 ** -digits) : value).toFixed(digits)}%`;
}

// Figures as people read them. Whatever is unknown is a dash.

export const NONE = "–";

const orNone = (format) => (value, ...rest) =>
  value === null || value === undefined ? NONE : format(value, ...rest);

export const count = orNone((value) => Math.round(value).toLocaleString("en"));

/** Ratings are written without a separator: 1500. */
export const points = orNone((value) => String(Math.round(value)));

export const signed = orNone((value, digits = 1) => {
  const size = Math.abs(value).toFixed(digits);
  return Number(size) ? `${value < 0 ? "−" : "+"}${size}` : size;
});

export const decimal = orNone((value, digits = 2) => value.toFixed(digits));

export const percent = orNone((share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`));

export const duration = orNone((given) => {
  const sec = Math.max(0, given);
  if (sec < 9.95) return `${Number(sec.toFixed(1))} s`;
  if (sec < 119.5) return `${Math.round(sec)} s`;
  if (sec < 7170) return `${Math.round(sec / 60)} min`;
  return sec < 172800 ? `${Math.round(sec / 3600)} h` : `${Math.round(sec / 86400)} days`;
});

export function plural(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

const inLocalTime = (options) => {
  const format = new Intl.DateTimeFormat("en-GB", options);
  return orNone((at) => format.format(1000 * at));
};
const HOUR_AND_MINUTE = { hour: "2-digit", minute: "2-digit" };
const DAY = { day: "numeric", month: "short" };

export const minute = inLocalTime(HOUR_AND_MINUTE);
export const second = inLocalTime({ ...HOUR_AND_MINUTE, second: "2-digit" });
export const weekday = inLocalTime({ weekday: "short", ...HOUR_AND_MINUTE });
export const day = inLocalTime(DAY);
export const fullTime = inLocalTime({ dateStyle: "medium", timeStyle: "long" });

/** The time of day, with the date unless that is today's. */
export const moment = orNone((at) =>
  day(at) === day(Date.now() / 1000) ? second(at) : `${day(at)}, ${minute(at)}`,
);

/** `off_role` as "Off role". */
export function words(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** The API's causes are phrases. */
export function sentence(phrase) {
  return phrase.charAt(0).toUpperCase() + phrase.slice(1) + (/[.?]$/.test(phrase) ? "" : ".");
}

const STATES = {
  held: "Held", review: "Waits for review", refused: "Refused", unfinished: "Cut short",
  running: "Running", waiting: "Waiting", archived: "Archived",
};
const dates = new Intl.DateTimeFormat(undefined, {dateStyle: "medium", timeStyle: "short"});

export const badge = state => ({className: `state ${state}`, textContent: STATES[state]});
export const date = time => time ? dates.format(new Date(time)) : "";
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const frames = ({start, stop}) => stop - start > 1 ? `frames ${start}–${stop - 1}` : `frame ${start}`;
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

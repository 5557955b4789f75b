// Talking to the server. The password is kept for this origin alone, and sent with each request.
export class Refusal extends Error {}

export const session = {
  get name() { return localStorage.getItem("name") ?? ""; },
  set name(name) { localStorage.setItem("name", name); },
  get password() { return localStorage.getItem("password") ?? ""; },
  set password(password) { localStorage.setItem("password", password); },
  onrefused: () => {},
};

export async function ask(what, reel, body = {}) {
  const credentials = btoa(String.fromCharCode(...new TextEncoder().encode(session.password)));
  let answer, content;
  try {
    answer = await fetch(`api/${what}?${new URLSearchParams(reel ? {reel} : {})}`, {
      method: "POST",
      headers: {authorization: `Basic ${credentials}`},
      body: body instanceof Blob ? body : JSON.stringify(body),
    });
    const isJson = answer.headers.get("content-type") === "application/json";
    content = await (isJson ? answer.json() : answer.arrayBuffer());
  } catch {
    $("#offline").hidden = false;
    throw new Refusal("The server does not answer.");
  }
  $("#offline").hidden = true;
  if (answer.ok) return content;
  if (answer.status === 401) session.onrefused();
  const said = answer.status === 401 ? "That is not the password." : content?.error;
  throw new Refusal(said ?? `The server failed (${answer.status}): its terminal says why.`);
}

// A frame's facts, with its pictures as blobs. See `pictures.frame_parts`.
export async function askFrame(reel, view) {
  const bytes = new Uint8Array(await ask("frame", reel, view)), blobs = {};
  let at = bytes.indexOf(10) + 1;
  const facts = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  for (const [name, length] of Object.entries(facts.parts)) blobs[name] = new Blob([bytes.subarray(at, at += length)]);
  return {facts, blobs, size: bytes.length};
}

let toastTimer;

export function toast(text) {
  Object.assign($("#toast"), {textContent: text, hidden: false});
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("#toast").hidden = true, 2500 + 40 * text.length);
}

// Signing in, and choosing the page from the address: #reel=NAME&frame=N, or else the morning page.
import {ask, Refusal, session, toast} from "./api.js";
import {Morning} from "./morning.js";
import {ReelPage} from "./reel.js";

let page;

function route() {
  const signedIn = session.password && session.name;
  const address = new URLSearchParams(location.hash.slice(1)), reel = address.get("reel");
  page?.close();
  const shown = !signedIn ? "sign-in" : reel ? "reel" : "morning";
  for (const id of ["sign-in", "morning", "reel"]) $(`#${id}`).hidden = id !== shown;
  $("#given-name").value = session.name;
  $("#sign-out").textContent = `Sign out ${session.name}`;
  page = !signedIn ? null : reel ? new ReelPage(reel, address.get("frame")) : new Morning();
}

$("#sign-in").onsubmit = async event => {
  event.preventDefault();
  session.name = $("#given-name").value.trim();
  session.password = $("#password").value.trim();
  try {
    await ask("hello");
    $("#password").value = $("#refused").textContent = "";
    route();
  } catch (error) {
    $("#refused").textContent = error.message;
  }
};
$("#sign-out").onclick = session.onrefused = () => {
  session.password = "";
  if ($("#sign-in").hidden) route();
};
window.onhashchange = () => route();
window.onunhandledrejection = event => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  if ($("#offline").hidden && $("#sign-in").hidden) toast(event.reason.message);
};
route();

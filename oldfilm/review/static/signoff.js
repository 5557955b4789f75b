// What takes a reel on: applying changes, waiving, running again, and approving.
import {ask, session, toast} from "./api.js";
import {count} from "./words.js";

const MOST_LINES = 40;

export function showSignOff(page) {
  const {reel, footage, draft, now} = page, changes = draft?.edits.length ?? 0, parts = [];
  const say = (text, className = "quiet") => text && parts.push(make("p", {className}, text));
  const offer = (id, title, decision, options = {}) => parts.push(make("button", {
    id, className: options.primary ? "primary" : "", disabled: now.busy || page.isStale,
    onclick: () => confirm(page, title, decision, options),
  }, `${title}…`));
  const findings = reel.state === "held" ? footage?.findings ?? [] : [];
  if (now.busy) {
    say(now.run?.running ? `A run by ${now.run.by} is working on this reel.` : "A run is working on this reel.", "");
    say(now.run?.running && now.run.said);
  } else if (findings.length) {
    for (const {text} of findings.slice(0, 3)) say(text, "bad");
    say(findings.length > 3 && `The queue has the other ${findings.length - 3}.`);
  } else {
    say(reel.reason || (reel.state === "archived" && `Archived as version ${reel.version}. Changes make a new version, and keep this one.`));
    say(now.run?.failed && now.run.said !== reel.reason && now.run.said, "bad");
  }
  if (reel.canAct && changes) offer("apply", `Apply ${count(changes, "change")}`, {}, {primary: true});
  else if (reel.result) offer("approve", "Approve and publish", {approve: reel.result}, {primary: true, note: "A note for the record, if you like"});
  if (reel.canAct && !now.busy) {
    for (const check of new Set(findings.filter(each => each.waivable).map(each => each.check))) {
      offer(`waive-${check}`, `Waive ${check}`, {waive: [check]}, {note: "Why it is acceptable", needsNote: true});
    }
    if (findings.length && footage.failedShots.length) offer("keep", "Keep the failed shots as scanned", {keep_failed: true});
    if (!changes && ["held", "unfinished", "waiting"].includes(reel.state)) offer("again", "Run it again", {});
  }
  // Drawn anew only when it differs, or a button would vanish under the pointer.
  const signature = [reel.revision, ...parts.map(part => part.outerHTML)].join();
  if (signature !== page.signature) $("#sign-off").replaceChildren(...parts);
  page.signature = signature;
}

function confirm(page, title, asked, {note, needsNote}) {
  const {name, reel} = page, dialog = $("#confirm"), list = lines => $("#forecast").replaceChildren(...lines.map(line => make("li", {}, line)));
  const decision = {...asked, ...page.draft?.decision, seen: reel.revision};
  page.player?.play(0);
  $("#confirm h2").textContent = `${title}: ${name}`;
  $("#go").textContent = asked.approve ? "Approve" : "Run";
  $("#by").value = session.name;
  $("#note-field span").textContent = note;
  $("#note-field").hidden = !note;
  Object.assign($("#note"), {value: "", required: Boolean(needsNote)});
  $("#review-field").hidden = Boolean(asked.approve);
  $("#review").checked = reel.review;
  $("#declined").textContent = "";
  $("#cancel").onclick = () => dialog.close();
  list(asked.approve ? [`Result ${asked.approve.slice(0, 12)} becomes version ${(reel.version ?? 0) + 1}.`] : []);
  if (!asked.approve) {
    ask("forecast", name, {...decision, by: session.name, note: "forecast"}).then(lines => {
      const more = lines.length - 1 - MOST_LINES;  // Its last line only repeats the tick below.
      list([...lines.slice(0, Math.min(lines.length - 1, MOST_LINES)), ...more > 0 ? [`and ${count(more, "more step")}`] : []]);
    }, error => $("#declined").textContent = error.message);
  }
  $("#confirm form").onsubmit = async event => {
    event.preventDefault();
    session.name = $("#by").value.trim() || session.name;
    $("#go").disabled = true;
    try {
      const typed = {by: $("#by").value, note: $("#note").value, review: asked.approve ? null : $("#review").checked};
      const started = await ask("decide", name, {...decision, ...typed});
      page.draft?.clear();
      dialog.close();
      if (!started) toast("The archive already holds that, so nothing was run.");
      page.follow();
    } catch (error) {
      $("#declined").textContent = error.message;
    } finally {
      $("#go").disabled = false;
    }
  };
  dialog.showModal();
}

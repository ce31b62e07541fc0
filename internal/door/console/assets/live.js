// Live updates. The page asks for itself again, which the gateway answers once the
// ledger has grown, and brings each element with data-live and an id up to date.

const pause = ms => new Promise(done => setTimeout(done, ms));

// A busy gateway redraws a page no more often than this, in milliseconds.
const every = 1000;
// A button that has just moved or appeared takes no click for this long.
const settle = 700;

const settling = new WeakMap(); // each button's timer
let pressed = false;
addEventListener("pointerdown", event => { pressed = event.button === 0 && !event.target.closest("select"); }, true);
for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => { pressed = false; });
addEventListener("click", event => {
  if (event.detail > 0 && event.target.closest("[data-settling]")) event.preventDefault(); // a key's click has no detail
}, true);

function unsettle(button) {
  button.dataset.settling = "";
  clearTimeout(settling.get(button));
  settling.set(button, setTimeout(() => delete button.dataset.settling, settle));
}

// The second half of a double click must not send a form again, or after a link, land on one of these.
addEventListener("submit", event => event.submitter && unsettle(event.submitter));
document.querySelectorAll("button[data-careful]").forEach(unsettle);

const places = () => new Map([...document.querySelectorAll("button")].map(button => {
  const { x, y } = button.getBoundingClientRect();
  return [button, `${Math.round(x)} ${Math.round(y)}`];
}));

// Nodes pair off by this, so a note typed for one action never joins another's form.
const keyOf = node => node.nodeType !== Node.ELEMENT_NODE ? node.nodeName
  : [node.nodeName, ...["id", "action", "formaction", "name"].map(name => node.getAttribute(name))].join(" ");

const holdsTyping = node => node.nodeType === Node.ELEMENT_NODE &&
  [...node.querySelectorAll("textarea, input[type=text]")].some(field => field.value !== field.defaultValue);

function update(old, fresh) {
  if (old.isEqualNode(fresh) || old.matches?.("textarea, select")) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "data-settling" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy([...old.childNodes], keyOf);
  const pairs = [...fresh.childNodes].map(child => [spare.get(keyOf(child))?.shift(), child]);
  const left = new Set([...spare.values()].flat());
  for (const gone of left) {
    // What was typed stays to be copied, though it can no longer be sent.
    if (holdsTyping(gone)) gone.querySelectorAll("button").forEach(button => { button.disabled = true; });
    else gone.remove();
  }
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    while (left.has(next)) next = next.nextSibling;
    if (!kept) {
      old.insertBefore(child, next);
      continue;
    }
    // Moving a node would take its focus, so the others move around it.
    if (kept === next || kept.contains(document.activeElement)) next = kept.nextSibling;
    else old.insertBefore(kept, next);
    update(kept, child);
  }
}

function redraw(page) {
  const before = places();
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) update(region, fresh);
  }
  for (const [button, place] of places()) {
    if (before.get(button) !== place) unsettle(button);
  }
  document.title = page.title;
  document.body.dataset.seen = page.body.dataset.seen;
}

async function follow() {
  let asking;
  // Browsers allow a host few connections, so a tab out of sight holds none.
  document.addEventListener("visibilitychange", () => asking?.abort());
  for (let fresh = true; ; await pause(every)) {
    if (document.hidden) continue;
    asking = new AbortController();
    try {
      const headers = { "Proviso-Seen": fresh ? document.body.dataset.seen : "none" };
      const answer = await fetch(document.body.dataset.again, { headers, signal: asking.signal });
      if (answer.status === 401) break;
      if (!answer.ok) throw new Error(answer.statusText);
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      while (pressed) await pause(100);
      redraw(page);
      fresh = document.getElementById("offline").hidden = true;
    } catch {
      fresh = false;
      if (!asking.signal.aborted) document.getElementById("offline").hidden = false;
    }
  }
  document.getElementById("offline").hidden = true;
  document.getElementById("signed-out").hidden = false;
}

const tab = document.querySelector("#sections [aria-current]");
if (tab) tab.parentNode.scrollLeft = tab.offsetLeft - innerWidth / 2 + tab.offsetWidth / 2;
if (document.body.dataset.seen) follow();

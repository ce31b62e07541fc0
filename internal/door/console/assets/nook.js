
// The session's nook (see nook.go) is kept in storage, which no other port can read.
// It stays out of the address bar, since people paste addresses to agents.
const nook = location.pathname.match(/^\/console(\/~\w+)\//)?.[1];
let remembered = null;
try {
  if (nook && document.getElementById("sections")) localStorage.setItem("nook", nook);
  remembered = localStorage.getItem("nook");
} catch {
  // Without storage, the address is the only way back to the session.
}

const asked = document.querySelector("[data-resume]");
if (asked && remembered && remembered !== nook) {
  location.replace("/console" + remembered + asked.dataset.resume + location.hash);
} else {
  asked?.removeAttribute("data-resume");
  if (nook && remembered) history.replaceState(null, "", location.href.replace(nook, ""));
}
// So that a new session ends the one that it replaces.
if (remembered) document.querySelector("form#link")?.setAttribute("action", "/console" + remembered + "/link");


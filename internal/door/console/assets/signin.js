// A link's token comes as the fragment. It moves into the form and out of the address,
// and waits for the button: a scanner that runs scripts must not spend it.
function takeLink() {
  const form = document.querySelector("form#link");
  if (!form || !location.hash.startsWith("#proviso_")) return;
  form.elements.link.value = location.hash;
  form.querySelector("label").hidden = true;
  form.querySelector("button").focus();
  history.replaceState(null, "", location.pathname);
}
takeLink();
addEventListener("hashchange", takeLink);


// A page that shows a token once. Reloading it leads to the mandate, and grants no second one.
const once = document.querySelector("[data-reload]");
if (once) history.replaceState(null, "", once.dataset.reload);

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = !navigator.clipboard; // which only HTTPS and loopback have
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    button.textContent = await navigator.clipboard.writeText(source.textContent).then(() => "Copied", () => "Copy it by hand");
  });
}

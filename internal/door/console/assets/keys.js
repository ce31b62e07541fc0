// The keyboard. No single key answers a review, and neither does any run of
// letters, spaces and Enter, such as a message typed into the wrong window.

let chosen = null; // the button that a letter has focused

// A window that only loses the focus gives it back to the same button, which stays chosen.
addEventListener("focusin", event => { if (event.target !== chosen) chosen = null; });

// Enter and the space bar press a button by a click that has no detail.
addEventListener("click", event => { if (event.target === chosen && event.detail === 0) event.preventDefault(); });

addEventListener("keydown", event => {
  const chord = event.ctrlKey || event.metaKey;
  if (event.target === chosen && event.key === "Enter" && chord && !event.repeat && !chosen.disabled) {
    event.preventDefault();
    chosen.form.requestSubmit(chosen);
    return;
  }
  const typing = event.target.closest("input, textarea, select");
  if (event.key === "Escape") {
    document.querySelector(".menu[open]")?.removeAttribute("open");
    if (typing || chosen) event.target.blur();
  }
  if (typing || chord || event.altKey) return;

  const key = event.key.toLowerCase();
  const rows = [...document.querySelectorAll(".inbox a")];
  const step = { j: 1, k: -1 }[key];
  const target = step ? rows[Math.max(0, rows.indexOf(document.activeElement) + step)]
    : [...document.querySelectorAll("[data-key]")].find(control => control.dataset.key === key);
  if (!target) return;
  event.preventDefault();
  target.focus({ focusVisible: true });
  if (target.matches("button")) chosen = target;
});

document.documentElement.classList.add("scripted");


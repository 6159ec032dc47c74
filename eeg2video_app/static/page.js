// The visitor's key to their own files on a public page. It never leaves this browser except to this app.
window.eeg2videoToken = () => {
  const fresh = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  try {
    if (!localStorage.getItem("eeg2video-token")) localStorage.setItem("eeg2video-token", fresh);
    return localStorage.getItem("eeg2video-token");
  } catch {
    return fresh; // storage is blocked, so the key lasts as long as the page
  }
};

// One clock for every clip on the page keeps them in step, at three frames a second.
let frame = 0;
let paused = matchMedia("(prefers-reduced-motion: reduce)").matches;
setInterval(() => {
  if (paused) return;
  frame = (frame + 1) % 6;
  for (const id of ["hero", "control-row"]) document.getElementById(id)?.style.setProperty("--frame", frame);
}, 1000 / 3);
document.addEventListener("click", (event) => {
  if (event.target.closest?.(".pause")) paused = !paused;
});

// Left and right walk through the lesson, or through the thumbnails.
document.addEventListener("keydown", (event) => {
  const forward = { ArrowRight: true, PageDown: true, ArrowLeft: false, PageUp: false }[event.key];
  if (forward === undefined || event.altKey || event.metaKey) return;
  const button = document.getElementById(forward ? "learn-next" : "learn-back");
  const tile = event.target.closest?.("[data-clip]");
  if (button?.offsetParent) button.click();
  else if (tile) (forward ? tile.nextElementSibling : tile.previousElementSibling)?.focus();
  else return;
  event.preventDefault();
  event.stopPropagation();
}, true);

// Every page works without this. It adds selecting, closing menus, copying and following a run,
// and keeps a stray click or a pasted key from being sent.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function selectRows(form) {
  const boxes = all(".action-select", form);
  const page = form.querySelector("#action-toggle");
  const across = form.querySelector("[name=select_across]");
  const show = () => {
    const count = boxes.filter((box) => box.checked).length;
    page.checked = count === boxes.length;
    page.indeterminate = count > 0 && !page.checked;
    if (across && !page.checked) across.checked = false;
    form.querySelector(".selection").textContent = across?.checked
      ? "Every page is selected"
      : count ? `${count} selected` : "Tick the rows to act on";
    all(".bulk .btn", form).forEach((button) => (button.disabled = !count));
  };
  form.addEventListener("change", ({ target }) => {
    if (target === page || target === across) boxes.forEach((box) => (box.checked = target.checked));
    show();
  });
  window.addEventListener("pageshow", show);
}

all("form:has(#action-toggle)").forEach(selectRows);

function closeMenus(except) {
  all("details.menu[open]").forEach((menu) => (menu.open = menu.contains(except)));
}

document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  // What closes can't hold the focus.
  document.activeElement.closest("details.menu[open]")?.querySelector("summary").focus();
  closeMenus(null);
});

// The server ignores a repeat. But the second click of two can also land on the next page, where
// another row's button, or the one that says yes, may lie under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

all("[data-cut-to]").forEach((box) =>
  box.form.addEventListener("submit", () => {
    box.value = box.value.match(box.dataset.cutTo)?.[0] ?? box.value;
  }),
);

all("[data-copy]").forEach((button) =>
  button.addEventListener("click", async () => {
    const source = document.getElementById(button.dataset.copy);
    getSelection().selectAllChildren(source);
    // Browsers offer the clipboard only on HTTPS and localhost.
    await navigator.clipboard?.writeText(source.textContent);
    button.textContent = navigator.clipboard ? "Copied" : "Press Ctrl-C";
  }),
);

// Or a reload would post the form again, and make a second key.
all("[data-shown-once]").forEach((card) => history.replaceState(null, "", card.dataset.shownOnce));

// A reload would take the focus from someone who uses the keyboard, so it waits for them.
function follow() {
  if (document.querySelector("main :focus-visible, .sidebar :focus-visible, .menu[open]")) {
    setTimeout(follow, 2000);
  } else location.reload();
}

if ("busy" in document.body.dataset) setTimeout(follow, 2000);

// On a narrow window the sections are a row that scrolls. Browsers don't scroll it to a focused
// link of which a sliver shows.
const sections = document.querySelector(".sidebar nav");
const centre = (link) => {
  if (link) sections.scrollLeft = link.offsetLeft - (innerWidth - link.offsetWidth) / 2;
};
centre(sections?.querySelector("[aria-current]"));
sections?.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && centre(target));

// Every page works without this. It adds selecting, closing menus, copying and following a run.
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
    all(".bulk button", form).forEach((button) => (button.disabled = !count));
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
document.addEventListener("keydown", (event) => event.key === "Escape" && closeMenus(null));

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

if ("busy" in document.body.dataset) setTimeout(() => location.reload(), 2000);

// On a narrow window the sections are a row that scrolls.
const current = document.querySelector(".sidebar [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;

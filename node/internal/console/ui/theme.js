// @ts-check
// Light or dark: as the system has it, unless the user has chosen the other.

import { redraw } from "./lib/frame.js";
import { button } from "./lib/parts.js";

const item = "tenure-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
systemIsDark.addEventListener("change", redraw);

export function themeButton() {
  const system = systemIsDark.matches ? "dark" : "light";
  const theme = localStorage.getItem(item) ?? system;
  const other = theme === "dark" ? "light" : "dark";
  document.documentElement.style.colorScheme = theme;
  const change = () => {
    if (other === system) localStorage.removeItem(item);
    else localStorage.setItem(item, other);
    redraw();
  };
  return button("", change, { id: "theme", class: "quiet", "aria-label": `Use the ${other} theme`, title: `Use the ${other} theme` });
}

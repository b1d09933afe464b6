// The drawings and landmarks that Python sends, and small pictures made from them.
import { capitalised, html, icon } from "./dom.js";

/** Filled once, before anything is drawn. */
export const art = {};

export const emblem = (colour) => icon(art.colours[colour].emblem);

export const emblems = (colours) => html("span", { class: "emblems" }, ...colours.map(emblem));

export const colourNames = (colours) => capitalised(colours.join(" and "));

/** Give an element a colour's paint, for its style sheet to use. */
export function tinted(element, colour) {
  element.style.setProperty("--paint", colour ? art.colours[colour].paint : null);
  return element;
}

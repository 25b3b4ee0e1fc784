"use strict";

// Each page's script starts with this one.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);

// visible spells out the characters that would hide or reorder text.
const visible = (text) =>
  text.replace(/\r(?!\n)|[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\p{Bidi_Control}]/gu, (c) => "\\u" + c.charCodeAt(0).toString(16).padStart(4, "0"));

// el makes an element, and skips any child that is false or empty. Recorded text enters the
// page only as text nodes, never as HTML.
function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) if (child) node.append(typeof child === "string" ? visible(child) : child);
  return node;
}

// Statuses, worst first, each with a mark so that colour is never the only sign.
const marks = { failed: "✕", cancelled: "■", retried: "↻", completed: "✓", skipped: "–", unknown: "·" };

"use strict";
// What the report and the review app both build their pages with.
const $ = selector => document.querySelector(selector);
const percent = share => `${Number((100 * share).toPrecision(2))}%`;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// Names and reasons reach a page through here, as text nodes, and never as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(child => child || child === 0));
  return element;
}

// A cleared canvas, with a pen that draws in CSS pixels.
function surface(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, pen = canvas.getContext("2d");
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return {pen, width, height};
}

// The values of a curve, as `report.tables.curve` packs them.
function decoded({values, peak}) {
  const bytes = atob(values), shares = new Float32Array(bytes.length / 2);
  return shares.map((_, n) => peak * (bytes.charCodeAt(2 * n) + 256 * bytes.charCodeAt(2 * n + 1)) / 65535);
}

// The parts of the page, each built from a document of the JSON API.
"use strict";

const UNPOSTED = {
  old: "Its series is behind the clock by more than alert_max_age.",
  refused: "Alertmanager refused it; the log of serve has the reason.",
};
const alertKey = (alert) => JSON.stringify([alert.rule, alert.series, alert.started]);

/** A list item whose button carries `data`; app.js acts on that when it is clicked. */
function item(description, data, ...content) {
  const button = el(description, ...content);
  Object.assign(button.dataset, data);
  return el("li", button);
}

function sparkline(values, tone) {
  const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const height = (value) => (high > low ? 17 - (16 * (value - low)) / (high - low) : 9);
  const [picture, line] = [svg("svg"), svg("polyline")];
  line.setAttribute("points", values.map((value, at) => `${(64 * at) / (values.length - 1 || 1)},${height(value)}`).join(" "));
  picture.setAttribute("class", `spark ${tone}`);
  picture.append(line);
  return picture;
}

function seriesRow(row, current) {
  const [words, tone] = row.firing.length ? [row.firing.join(", "), "alarm"] : verdict(row.error_ratio);
  const entry = item(
    "button.row",
    { series: row.series },
    el("span.name", row.series),
    sparkline(row.recent, tone),
    el(`small.${tone === "good" ? "" : tone}`, words),
    el("small.figure", figure(row.value, row.rmse)),
  );
  Object.assign(entry.firstChild, { title: row.series, ariaCurrent: row.series === current });
  return entry;
}

function alertRow(alert, now, detail) {
  const firing = alert.state === "firing";
  return item(
    "button.row",
    { series: alert.series, alert: alertKey(alert) },
    el("span.name", alert.rule),
    el(firing ? "small.alarm" : "small.good", alert.unposted ? "firing, not posted" : alert.state),
    el("small", detail),
    el("small", when(firing ? alert.started : alert.time, now)),
  );
}

/** An alert's summary was written when it fired, so the newest time to a breach stands beside it. */
function banner(alert, { seconds_to_breach: left }, now) {
  const outlook = alert.kind !== "breach" || left == null ? null : left > 0 ? `next breach in ${duration(left)}` : "breached";
  return item(
    "button.banner",
    { series: alert.series, alert: alertKey(alert) },
    el("strong.alarm", alert.rule),
    el("span", `Fired ${when(alert.started, now)}: ${alert.summary}`),
    outlook && el("small.alarm", outlook),
  );
}

function tiles({ forecast }, now) {
  const tile = (title, value, note, tone = "") => el("div", el("dt", title), el("dd", value, el(`small.${tone}`, note)));
  const show = (value) => figure(value, forecast.rmse);
  const { step_seconds: step, mean, seasons } = forecast;
  const span = (steps) => (step ? duration(steps * step) : counted(steps, "step"));
  const [level] = Object.keys(forecast.lower);
  const interval = level ? `${level}% between ${show(forecast.lower[level].at(-1))} and ${show(forecast.upper[level].at(-1))}` : "";
  const stale = now != null && now - forecast.time > Math.max(3 * step, 60);
  return [
    tile(forecast.is_rate ? "Latest rate a second" : "Latest reading", show(forecast.value), when(forecast.time, now), stale ? "warn" : ""),
    tile(`Forecast in ${span(mean.length)}`, show(mean.at(-1)), interval),
    tile("Recent RMSE, one step ahead", figure(forecast.rmse), ...verdict(forecast.error_ratio)),
    tile("Seasons", seasons.map(span).join(", ") || "none", step ? `a step is ${duration(step)}` : "step not yet known"),
  ];
}

function tableRows(head, rows) {
  const row = (tag, cells) => el("tr", ...cells.map((cell) => el(tag, cell)));
  return [el("thead", row("th", head)), el("tbody", ...rows.map((cells) => row("td", cells)))];
}

function cellsTable({ weights, cell_rmse }) {
  const rows = Object.entries(weights).map(([cell, weight], at) => {
    const swatch = el("span.swatch");
    swatch.style.background = cellColour(at);
    return [el("span", swatch, cell), percent(weight), inColumn(cell_rmse[cell])];
  });
  return tableRows(["cell", "weight", "RMSE"], rows);
}

function horizonsTable({ horizon_rmse, step_seconds }) {
  const ahead = (steps) => (step_seconds ? duration(steps * step_seconds) : steps);
  return tableRows(["ahead", "RMSE"], Object.entries(horizon_rmse).map(([steps, rmse]) => [ahead(steps), inColumn(rmse)]));
}

/** A backtest's RMSE for each model and horizon, with the least of each column in bold. */
function errorsTable({ horizons, rmse, coverage }, format) {
  const least = horizons.map((_, at) => Math.min(...Object.values(rmse).map((row) => row[at] ?? Infinity)));
  const errors = Object.entries(rmse).map(([model, row]) => [model, ...row.map((value, at) => el(value === least[at] ? "strong.good" : "span", format(value)))]);
  const covered = Object.entries(coverage).map(([level, row]) => [`inside the ${level}% interval`, ...row.map(percent)]);
  return tableRows(["model", ...horizons.map(String)], [...errors, ...covered]);
}

/** Buttons of which one is pressed; `choices` pairs each value of the setting with its label. */
function switchButtons(setting, choices, chosen) {
  return choices.map(([value, label]) => {
    const button = el("button", label);
    button.dataset[setting] = value;
    button.ariaPressed = String(value) === String(chosen);
    return button;
  });
}

function alertFacts(alert) {
  const time = (seconds) => seconds && `${moment(seconds)} UTC`;
  const number = (value) => (value == null ? null : figure(value));
  const facts = [
    ["Series", alert.series],
    ["State", el(alert.state === "firing" ? "strong.alarm" : "strong.good", alert.state)],
    ["Not posted", UNPOSTED[alert.unposted]],
    ["Kind", alert.kind.replaceAll("_", " ")],
    ["Fired", time(alert.started)],
    ["Resolved", alert.state === "resolved" ? time(alert.time) : null],
    ["Breach expected", time(alert.expected_at)],
    ["Probability", alert.probability == null ? null : percent(alert.probability)],
    ["Reading", number(alert.value)],
    ["Threshold", number(alert.threshold)],
    ["Anomaly score", number(alert.score)],
    ...Object.entries(alert.labels),
  ];
  return facts.filter(([, fact]) => fact != null).flatMap(([name, fact]) => [el("dt", name), el("dd", fact)]);
}

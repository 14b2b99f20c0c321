"""Colours, by what they mean. Tones are always paired with a word or mark."""

LIGHT = {
    "page": "#ffffff",
    "band": "#f5f6f8",
    "card": "#ffffff",
    "edge": "#cfd4dc",
    "line": "#8a93a1",
    "ink": "#1c2128",
    "soft": "#59636e",
    "route": "#8250df",
    "loop": "#b45309",
    "good": "#1a7f37",
    "bad": "#cf222e",
    "busy": "#0969da",
    "warn": "#9a6700",
    "idle": "#59636e",
}
DARK = {
    "page": "#0f1318",
    "band": "#161b22",
    "card": "#1e252e",
    "edge": "#3b4450",
    "line": "#768191",
    "ink": "#e8edf3",
    "soft": "#9ea9b6",
    "route": "#bc8cff",
    "loop": "#f0a45d",
    "good": "#4ac26b",
    "bad": "#ff7b72",
    "busy": "#58a6ff",
    "warn": "#e3b341",
    "idle": "#9ea9b6",
}
LINK_COLOURS = {"after": "line", "route": "route", "loop": "loop"}

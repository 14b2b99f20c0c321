"""One placement of a graph, drawn as text, SVG, Mermaid, Excalidraw or a page."""

__all__ = ["cards", "elements", "excalidraw", "mermaid", "page", "placement", "run_state", "svg", "text"]

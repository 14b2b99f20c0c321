"""One placement of a graph, drawn as text, SVG, Mermaid, Excalidraw or a page."""

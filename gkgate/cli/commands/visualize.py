from gkgate.cli.commands.graph._drawing import drawing_command
from gkgate.report.diagram.page import to_page

command = drawing_command(
    "visualize", "Draw a graph as one HTML page with pan, zoom and search.", to_page, "html", ".html"
)

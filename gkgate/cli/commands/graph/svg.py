from gkgate.cli.commands.graph._drawing import drawing_command
from gkgate.report.diagram.svg import to_svg

command = drawing_command("svg", "Draw a graph as an SVG image.", to_svg, "svg", ".svg")

from gkgate.cli.commands.graph._drawing import drawing_command
from gkgate.report.diagram.excalidraw import to_excalidraw

command = drawing_command(
    "excalidraw", "Draw a graph as a scene to edit in Excalidraw.", to_excalidraw, "excalidraw", ".excalidraw"
)

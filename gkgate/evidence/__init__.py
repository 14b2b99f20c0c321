"""Records, the commands that produce them, and the gate that judges them."""

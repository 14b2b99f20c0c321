"""The GitHub Action: what an event asks for, the verdict on it, and telling the runner."""

"""The agent hosts: their kits, their hook, and how to start them headless."""

"""Starts and watches servers, holds their clients, and serves the built-in simulator."""

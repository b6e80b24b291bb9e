"""Sends requests to models: endpoints, the sender and the job runner."""

"""The dashboard: pages rendered from what the facades give. Every change goes through the API."""

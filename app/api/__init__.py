"""Routes and their schemas: HTTP only."""

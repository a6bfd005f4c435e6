"""Readers of users' own tables, images and predictions."""

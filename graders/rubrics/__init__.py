"""Rubrics: ordered questions, and a rule from their answers to a verdict."""

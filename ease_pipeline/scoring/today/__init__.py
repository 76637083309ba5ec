"""Everybody's latest events add three terms to the score of a request: the trend, fast pairs and slow pairs."""

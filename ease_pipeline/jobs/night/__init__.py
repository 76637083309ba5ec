"""The order of the steps, for a night, a refresh and a tuning."""

"""The checks that a version must pass before readers get it."""

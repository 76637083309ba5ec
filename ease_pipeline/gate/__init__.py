"""The gate holds the checks that a version must pass before readers get it."""

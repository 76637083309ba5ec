"""This package finds out whose each event is: it joins visitors to users, and leaves crawlers out."""

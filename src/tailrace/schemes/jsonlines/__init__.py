"""A JSON object on each line."""

from tailrace.schemes.jsonlines.scheme import JsonLines as JsonLines

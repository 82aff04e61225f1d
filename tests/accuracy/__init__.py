"""How often `lbrtrace why` names the right line, over a corpus of failing commands. See docs/development.md."""

"""The rules and the scripted bots, as pure functions on integers. docs/rules.md reads beside it."""

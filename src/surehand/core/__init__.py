"""The nouns that every other layer shares: Skill, Context, Result and their parts."""

"""Code mode: the model writes a short program that calls skills, and reads only its result."""

from surehand.codemode.tools import CodeMode as CodeMode

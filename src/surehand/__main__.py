from surehand.cli import main

main(prog_name="surehand")

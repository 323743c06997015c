from streamrec.cli import main

main(prog_name="streamrec")

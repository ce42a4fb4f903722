from linsep.cli import main

main(prog_name="linsep")

from mdmem.cli import main

main()

from drivetrust._cli import main

main()

"""`nodgate password`."""

import typer

from nodgate_engine.errors import Invalid


def password() -> None:
    """Ask for a console password, and print the line to paste under a person in the configuration."""
    from nodgate_bot import passwords

    typed = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    if not passwords.SHORTEST <= len(typed) <= passwords.LONGEST:
        raise Invalid(f"a password has {passwords.SHORTEST} to {passwords.LONGEST:,} characters; try a few words")
    if not all(character.isprintable() or character == "\u3000" for character in typed):
        raise Invalid("this password holds a character that cannot be typed into a browser; choose another")
    # Quoted, as the hash's commas would end it inside `{ }`.
    print(f"password_hash: '{passwords.hash_password(typed)}'")

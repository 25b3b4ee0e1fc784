"""A support agent: a model reads a ticket, a database knows the order, and the model answers."""

import contextlib
import dataclasses
import sqlite3

import openai

import retake

client = openai.OpenAI()


@dataclasses.dataclass
class Order:
    number: int
    item: str
    status: str


class UnknownOrder(LookupError):
    pass


@retake.tool
def find_order(number: int) -> Order:
    with contextlib.closing(sqlite3.connect("file:shop.db?mode=ro", uri=True)) as db:
        row = db.execute("select number, item, status from orders where number = ?", [number]).fetchone()
    if row is None:
        raise UnknownOrder(number)
    return Order(*row)


@retake.step
def order_number(ticket: str) -> int:
    return int(ask("Reply with only the order number in this ticket.", ticket))


@retake.step
def draft(ticket: str, order: Order) -> str:
    return ask(f"Answer this ticket in one sentence. The {order.item} is {order.status}.", ticket)


def ask(instructions: str, text: str) -> str:
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
    return client.chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content


def answer(ticket: str) -> str:
    try:
        return draft(ticket, find_order(order_number(ticket)))
    except UnknownOrder as error:
        return f"We have no order {error.args[0]}. Could you check the number?"

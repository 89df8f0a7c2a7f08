"""Places a buy, if the guardrails allow it on the very commit that saves its intent."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial

from mdmem.document.entry import UNDONE, WITHDRAWN, without_markers
from mdmem.store.write.transaction import Transaction
from mdmem.trading.brokers.base import Order, round_down
from mdmem.trading.orders.approval import Approval, hold
from mdmem.trading.orders.halts import halt_reasons
from mdmem.trading.orders.session import OrderSession
from mdmem.trading.records.journal import OrderEvent, require_readable
from mdmem.trading.records.recorder import JournalChangedError, LeaseNeededError
from mdmem.trading.rules import guardrails
from mdmem.trading.rules.guardrails import Buy, GuardrailError
from mdmem.trading.rules.room import Room
from mdmem.trading.settings import check_kind


def buy(session: OrderSession, asked: Buy, approval: Approval | None = None) -> Order | OrderEvent:
    """Gives the order, or the event `held` if the buy has to wait for the owner."""
    if session.settings.require_research:
        check_kind(session.memory.latest().config, session.settings, "research_log")
    while True:
        try:
            return _try_to_buy(session, asked, approval)
        except JournalChangedError:  # This, and not the lock, is what keeps to the limits.
            session.recorder.reread()
            session.recorder.fetch_state()
        except LeaseNeededError:
            session.take_lease()


def _try_to_buy(session: OrderSession, asked: Buy, approval: Approval | None) -> Order | OrderEvent:
    recorder, rules, broker, symbol = (
        session.recorder,
        session.settings,
        session.broker,
        asked.symbol,
    )
    _check_buying_allowed(session)
    if why := broker.not_ready():
        is_open = recorder.state.account.market_open
        raise GuardrailError("broker_ready" if is_open else "market_open", why)
    guardrails.check_market(recorder.state, symbol, broker.is_stock(symbol))
    price = broker.price(symbol)
    room = Room(recorder.state, recorder.portfolio, rules, broker.price)
    asked = approval.buy_at(price, rules) if approval else asked
    limit = guardrails.checked_limit(asked, price, room, rules)
    check: Callable[[Transaction], None] = partial(_check_research, symbol, session)
    if approval:
        check = partial(approval.settle, check)
    elif rules.approve_above is not None and session.has_owner:
        # The day's buys of a stock count together, or two halves would need no approval.
        free = (rules.approve_above - room.spent_today(symbol)) / asked.quantity
        if price > free:
            return hold(session, asked, price, check)
        limit = min(limit, round_down(Decimal(free)))
    intent = session.sender.intent("buy", symbol, asked.quantity, asked.reason)
    intent = replace(intent, type="limit", price=price, limit=limit, level=asked.stop)
    session.unreported.open_receipt(intent.id)
    return session.sender.buy(intent, check, partial(_check_buying_allowed, session))


def _check_buying_allowed(session: OrderSession) -> None:
    """Raises if the desk may not buy at all. Runs again just before the order is sent."""
    require_readable(session.memory)
    guardrails.check_halt(halt_reasons(session.memory))
    home, run = session.memory.home, session.memory.run
    if home.fetch_error:
        why = f"A buy has to be on the remote before it is sent, and {home.fetch_error}."
        raise GuardrailError("saved_intent", why)
    if lost := session.locks.lost() | (run.locks.lost() if run else set()):
        raise GuardrailError("order_lock", f"The lock on {min(lost)} was lost.")


def _check_research(symbol: str, session: OrderSession, transaction: Transaction) -> None:
    """Checks the research on the commit being made, so that it is saved with the buy."""
    if not (rules := session.settings).require_research:
        return
    log = transaction.log(rules.research_log) if transaction.read(rules.research_log) else None
    entries = [each.entry for each in log.oldest_first] if log else []
    taken_back = {each.amends for each in entries if each.status in (WITHDRAWN, UNDONE)}
    today = (e for e in entries if e.date == transaction.today and e.id not in taken_back)
    texts = [without_markers(each.text) for each in today]
    guardrails.check_research(symbol, texts, session.recorder.state.positions, rules)

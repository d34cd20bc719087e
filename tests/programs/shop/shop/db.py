import os

from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    name: Mapped[str] = mapped_column(primary_key=True)
    stock: Mapped[int]


class Entry(Base):
    __tablename__ = "audit"
    id: Mapped[int] = mapped_column(primary_key=True)
    text: Mapped[str]


async def connect():
    url = f"sqlite+aiosqlite:///{os.environ.get('SHOP_DB', 'shop.db')}"
    engine = create_async_engine(url, pool_size=2, max_overflow=0, pool_timeout=None)
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    sessions = async_sessionmaker(engine, expire_on_commit=False)
    async with sessions.begin() as session:
        await session.merge(Item(name="lamp", stock=1))
    return engine, sessions

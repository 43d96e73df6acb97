//! Several servers behind one router: some sound, some failing, and nothing crossing between them.

mod fleet;
mod member;
mod scripted;
mod seeded;

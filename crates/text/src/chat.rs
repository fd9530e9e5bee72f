//! Questions about a forecast: which inputs matter, a forecast of another variable, or anything else.

use bundle::Bundle;
use decoder::{Device, Sequence};
use forecast::{Error, Forecaster, Observations, same_variable};
use protocol::chat::{Conversation, Reply, WHY};
use protocol::forecast::Request;
use record::Timeline;

use crate::Message;
use crate::method::Text;

/// The longest reply, in tokens.
const MOST_TOKENS: usize = 96;

/// The most words in a variable's name that a question is searched for.
const LONGEST_NAME: usize = 5;

/// A text forecaster that is ready to forecast and to chat.
pub struct Assistant {
    pub forecaster: Forecaster,
    text: Text,
}

impl Assistant {
    pub fn load(bundle: &Bundle, device: &Device) -> Result<Self, Error> {
        let (text, card) = (Text::load(bundle, device)?, bundle.header.card.clone());
        Ok(Self {
            forecaster: Forecaster::new(text.schema.clone(), card, Box::new(text.fork())),
            text,
        })
    }

    /// One for another thread, on the same weights.
    pub fn fork(&self) -> Self {
        Self { forecaster: self.forecaster.fork(), text: self.text.fork() }
    }

    /// The same forecaster, with this many slips of the keyboard in every prompt.
    pub fn misspelling(&self, slips: usize) -> Forecaster {
        let mut text = self.text.fork();
        text.slips = slips;
        Forecaster::new(text.schema.clone(), self.forecaster.card().clone(), Box::new(text))
    }

    /// Answers a question. `request` gives the samples and seed of a further forecast, and `hear`
    /// gets generated text piece by piece.
    pub async fn reply(
        &mut self,
        timeline: &Timeline,
        request: &Request,
        conversation: &Conversation,
        hear: &mut dyn FnMut(&str),
    ) -> Result<Reply, Error> {
        let question = conversation.question.trim();
        if let Some(variable) = self.wanted(timeline, question) {
            let at = Some(conversation.forecast.origin);
            let request = Request { at, variables: vec![variable], ..request.clone() };
            return Ok(Reply::Drawn(self.forecaster.forecast(timeline, &request).await?));
        }
        let lower = question.to_lowercase();
        let asks_why = ["important", "matter"].iter().any(|word| lower.contains(word))
            || lower.trim_end_matches('?') == "why";
        let mut messages = self.messages(timeline, conversation)?;
        if asks_why {
            messages.truncate(2);
        }
        messages.push(Message::user(if asks_why { WHY } else { question }));
        let said = self.say(messages, hear).await?;
        Ok(if asks_why { Reply::Explained(said) } else { Reply::Said(said) })
    }

    /// The variable in a request such as "Forecast LDH".
    fn wanted(&self, timeline: &Timeline, question: &str) -> Option<String> {
        let words: Vec<&str> = question
            .split_whitespace()
            .map(|word| word.trim_end_matches(['?', '.', '!', ',']))
            .collect();
        let is_verb = |word: &&str| ["forecast", "predict"].contains(&&*word.to_lowercase());
        let verb = words.iter().position(is_verb)?;
        let is_noun = words[..verb]
            .last()
            .is_some_and(|word| ["the", "this", "your", "that"].contains(&&*word.to_lowercase()));
        let rest = Some(&words[verb + 1..]).filter(|rest| !rest.is_empty() && !is_noun)?;
        let is_variable = |name: &String| {
            let mut numbers = timeline.events.iter().filter(|event| event.value.number().is_some());
            self.text.schema.task.is_target(name)
                || numbers.any(|event| same_variable(&event.variable, name))
        };
        let mut names = (1..=LONGEST_NAME)
            .rev()
            .flat_map(|length| rest.windows(length))
            .map(|names| names.join(" "));
        names.find(is_variable).or_else(|| (verb == 0).then(|| rest.join(" ")))
    }

    /// The conversation so far, which opens with the prompt and the forecast's medians.
    fn messages(
        &self,
        timeline: &Timeline,
        conversation: &Conversation,
    ) -> Result<Vec<Message>, Error> {
        let (schema, forecast) = (&self.text.schema, &conversation.forecast);
        let window = Observations::new(schema, timeline, None)?.window(schema, forecast.origin);
        let (mut form, _) = self.text.form(&window, None, forecast.times.len() as i32);
        let mut medians = Vec::new();
        form.0.retain(|(variable, steps)| {
            let series = forecast.series.iter().find(|series| series.variable == variable.name);
            let median_at = |step: &i32| Some(series?.bands.get(*step as usize - 1)?.median);
            steps
                .iter()
                .map(median_at)
                .collect::<Option<Vec<f64>>>()
                .map(|values| medians.extend(values))
                .is_some()
        });
        let (prompt, _) = self.text.prompt(&window, &form)?;
        let answer = if form.0.is_empty() { "{}".into() } else { form.write(&medians) };
        let mut messages = vec![Message::user(prompt), Message::assistant(answer)];
        for turn in &conversation.earlier {
            if let Reply::Said(said) | Reply::Explained(said) = &turn.reply {
                messages.extend([Message::user(&turn.question), Message::assistant(said)]);
            }
        }
        Ok(messages)
    }

    /// The likeliest continuation. The oldest turns after the forecast make way for it.
    async fn say(
        &mut self,
        mut messages: Vec<Message>,
        hear: &mut dyn FnMut(&str),
    ) -> Result<String, Error> {
        let (voice, model) = (&self.text.voice, &mut self.text.writer.model);
        let mut sequence = loop {
            // A space before the answer belongs to its first token.
            let tokens = voice.encode(voice.around_answer(&messages)?.0.trim_end_matches(' '))?;
            if tokens.len() + MOST_TOKENS <= model.config().positions || messages.len() <= 3 {
                break Sequence::of_tokens(&tokens);
            }
            messages.drain(2..4);
        };
        let (mut stream, mut said) = (voice.stream(), String::new());
        for _ in 0..MOST_TOKENS {
            let logits = model.logits(&sequence, 0, sequence.len() - 1).await?.values;
            let best =
                (0..).zip(&logits).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(token, _)| token);
            if voice.stops.contains(&best) {
                return Ok(said.trim_end().into());
            }
            let piece = stream(best)?;
            let piece = if said.is_empty() { piece.trim_start() } else { &piece };
            hear(piece);
            said += piece;
            sequence.push(&[best]);
        }
        hear("…");
        Ok(format!("{}…", said.trim_end()))
    }
}

/// Those of `names` that `text` mentions, in the order in which it first does.
pub fn named_in<'a>(text: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let text = text.to_lowercase();
    let place = |name: &'a str| {
        let apart = |side: Option<char>| side.is_none_or(|side| !side.is_alphanumeric());
        let alone = |&(at, word): &(usize, &str)| {
            apart(text[..at].chars().next_back()) && apart(text[at + word.len()..].chars().next())
        };
        Some((text.match_indices(&name.to_lowercase()).find(alone)?.0, name))
    };
    let mut found: Vec<_> = names.filter_map(place).collect();
    found.sort_unstable();
    found.into_iter().map(|(_, name)| name).collect()
}

//! The text forecaster behind the interface that all forecasters share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use bundle::{Bundle, Kind};
use decoder::Device;
use forecast::{Ask, Error, Method, Pending, Plan, Prediction, Schema, Window};
use protocol::forecast::Request;

use crate::answer::{Form, Variable};
use crate::grammar::Grammar;
use crate::misspell::misspell;
use crate::prompt::{Prompt, room};
use crate::sample::Writer;
use crate::{Message, Voice, stored};

/// Samples of each history in an explanation. All histories use the same random numbers.
const EXPLAINING_SAMPLES: u32 = 6;

/// The most questions whose samples are remembered.
const MOST_REMEMBERED: usize = 4096;

/// Each sample's values, by the prompt's text and the seed.
type Memory = HashMap<(String, u64), Vec<Vec<f64>>>;

pub struct Text {
    pub schema: Arc<Schema>,
    pub voice: Arc<Voice>,
    pub writer: Writer,
    /// How many slips every prompt gets.
    pub slips: usize,
    /// Samples are dear, so asking again, or for more of them, draws only the new ones.
    memory: Arc<Mutex<Memory>>,
}

impl Text {
    pub fn load(bundle: &Bundle, device: &Device) -> Result<Self, Error> {
        let schema = Arc::new(Schema::of(&bundle.header, Kind::TextForecast)?);
        let writer = Writer::load(bundle, device)?;
        let voice = Arc::new(Voice::new(&stored::language(&bundle.header)?)?);
        Ok(Self { schema, voice, writer, slips: 0, memory: Arc::default() })
    }

    pub fn fork(&self) -> Self {
        let (schema, voice, memory) =
            (self.schema.clone(), self.voice.clone(), self.memory.clone());
        Self { schema, voice, writer: self.writer.fork(), slips: self.slips, memory }
    }

    /// When each variable is asked for. The targets are always asked together, as they were
    /// taught, so that one's forecast does not depend on which others a reader wants.
    pub fn form(&self, window: &Window, anonymous: Option<&str>, steps: i32) -> (Form, Plan) {
        let variables: Vec<Variable> = match anonymous {
            Some(name) => vec![Variable::unknown(name, window)],
            None => {
                self.schema.targets().filter_map(|id| Variable::known(&self.schema, id)).collect()
            }
        };
        let ids: Vec<u32> = variables.iter().map(|variable| variable.id).collect();
        let plan = Plan::of(&self.schema, window, &ids, steps, room(&self.schema));
        let asked = |variable: Variable| (variable.clone(), plan.steps(variable.id).collect());
        (Form(variables.into_iter().map(asked).collect()), plan)
    }

    /// The prompt, and how many visits it leaves out.
    pub fn prompt(&self, window: &Window, form: &Form) -> Result<(String, usize), Error> {
        Prompt { schema: &self.schema, window, form }.fitted(&self.voice)
    }

    /// Each sample's values.
    async fn draw(
        &mut self,
        prompt: &str,
        form: &Form,
        samples: u32,
        seed: u64,
    ) -> Result<Vec<Vec<f64>>, Error> {
        let key = (misspell(prompt, self.slips, seed), seed);
        let memory = || self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        let mut drawn = memory().get(&key).cloned().unwrap_or_default();
        if drawn.len() < samples as usize {
            let (before, _) = self.voice.around_answer(&[Message::user(&key.0)])?;
            let grammar = Grammar::new(&self.voice, &before, form)?;
            let top_p = self.schema.task.text.unwrap_or_default().top_p;
            for tokens in
                self.writer.sample(&grammar, drawn.len() as u32..samples, seed, top_p).await?
            {
                let answer = self.voice.decode(&tokens)?;
                let values = answer.find('{').and_then(|start| form.read(&answer[start..]));
                let unreadable = || Error::Language {
                    part: "tokenizer",
                    cause: "an answer did not come back as JSON".into(),
                };
                drawn.push(values.ok_or_else(unreadable)?);
            }
            let mut memory = memory();
            if memory.len() >= MOST_REMEMBERED {
                memory.clear();
            }
            memory.insert(key, drawn.clone());
        }
        drawn.truncate(samples as usize);
        Ok(drawn)
    }
}

impl Method for Text {
    fn fork(&self) -> Box<dyn Method> {
        Box::new(self.fork())
    }

    fn needs_samples(&self) -> bool {
        true
    }

    fn predict<'a>(&'a mut self, ask: Ask<'a>) -> Pending<'a, Vec<Prediction>> {
        Box::pin(async move {
            let (form, plan) = self.form(ask.window, ask.anonymous, ask.steps);
            let (prompt, visits_left_out) = self.prompt(ask.window, &form)?;
            let samples = if ask.samples == 0 { Request::default().samples } else { ask.samples };
            let drawn = self.draw(&prompt, &form, samples, ask.seed).await?;
            let prediction = |&id: &u32| {
                let draws = |values: &Vec<f64>| {
                    let slots = form.slots().zip(values).filter(|(variable, _)| variable.id == id);
                    slots.map(|(_, &value)| value).collect()
                };
                let (samples, distributions) =
                    plan.fill(id, &Vec::from_iter(drawn.iter().map(draws)));
                let spread =
                    form.slots().find(|slot| slot.id == id).map_or(1.0, |slot| slot.spread);
                Prediction {
                    distributions,
                    samples,
                    spread,
                    prompt: Some(prompt.clone()),
                    visits_left_out,
                }
            };
            Ok(ask.ids.iter().map(prediction).collect())
        })
    }

    fn shifts<'a>(&'a mut self, ask: Ask<'a>, others: &'a [Window]) -> Pending<'a, Vec<f64>> {
        Box::pin(async move {
            // One step in the middle of the horizon stands for all, as each costs as much again.
            let (mut form, _) = self.form(ask.window, ask.anonymous, ask.steps);
            form.0.iter_mut().for_each(|(_, steps)| *steps = vec![(ask.steps + 1) / 2]);
            let mut means = Vec::new();
            for window in [ask.window].into_iter().chain(others) {
                let drawn = self
                    .draw(&self.prompt(window, &form)?.0, &form, EXPLAINING_SAMPLES, ask.seed)
                    .await?;
                let mean = |slot| {
                    drawn.iter().map(|sample: &Vec<f64>| sample[slot]).sum::<f64>()
                        / drawn.len() as f64
                };
                means.push((0..form.0.len()).map(mean).collect::<Vec<f64>>());
            }
            let shift = |other: &Vec<f64>| {
                let slots = form.slots().enumerate().filter(|(_, cell)| ask.ids.contains(&cell.id));
                slots
                    .map(|(slot, cell)| {
                        (other[slot] - means[0][slot]).abs() / cell.spread.max(1e-12)
                    })
                    .sum()
            };
            Ok(means[1..].iter().map(shift).collect())
        })
    }
}

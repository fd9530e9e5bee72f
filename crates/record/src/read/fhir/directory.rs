//! Resolves FHIR references. Every patient's identity is decided here.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;

use super::{
    super::{Cause, problem::Problem},
    json::{first, list, text, words},
};

/// The resources that have been seen and that others may refer to.
#[derive(Default)]
pub struct Directory {
    /// What each entry's `fullUrl` stands for: its type, and its id if it is a patient.
    by_url: HashMap<String, (String, String)>,
    /// The ids of the patients who have each `system|value`.
    by_identifier: HashMap<String, BTreeSet<String>>,
    /// The servers on which each id was seen, the first of which keeps the bare id.
    servers: HashMap<String, Vec<String>>,
    /// By id, each patient's date of birth, sex and identifiers.
    people: HashMap<String, Person>,
    /// The names of medications and specimens, by `fullUrl` and by `Type/id`. One that stands for
    /// two is empty.
    names: HashMap<String, String>,
}

#[derive(Default)]
struct Person {
    birth: String,
    sex: String,
    identifiers: Vec<String>,
}

/// The answer to a reference, unless what it names may be yet to come.
pub enum Lookup<T> {
    Found(T),
    /// What to do if it never comes.
    NotYet(Result<T, Problem>),
}

/// A reference of the form `[SERVER/]Type/id[/_history/VERSION]`.
struct Literal<'a> {
    server: &'a str,
    kind: &'a str,
    id: &'a str,
}

impl<'a> Literal<'a> {
    fn parse(reference: &'a str) -> Option<Self> {
        let (rest, id) =
            unversioned(reference).rsplit_once('/').filter(|_| !reference.contains('?'))?;
        let (server, kind) = rest.rsplit_once('/').unwrap_or(("", rest));
        let server = server.split_once("://").map_or(server, |(_, server)| server);
        (!id.is_empty()).then_some(Self { server, kind, id })
    }
}

fn unversioned(reference: &str) -> &str {
    reference.split("/_history/").next().unwrap_or_default().trim_end_matches('/')
}

fn identifier(identifier: &Json) -> Option<String> {
    Some(format!("{}|{}", text(&identifier["system"]), identifier["value"].as_str()?))
}

impl Directory {
    /// Takes note of a resource other than a patient.
    pub fn note(&mut self, resource: &Json, url: &str) {
        let kind = text(&resource["resourceType"]);
        if ["Group", "Device", "Location"].contains(&kind) && !url.is_empty() {
            self.by_url.insert(url.to_owned(), (kind.to_owned(), String::new()));
        }
        if let Some(name) = name_of(resource) {
            for key in [url.to_owned(), format!("{kind}/{}", text(&resource["id"]))] {
                let known = self.names.entry(key).or_insert_with(|| name.to_owned());
                if known != name {
                    known.clear();
                }
            }
        }
    }

    /// Takes note of a patient, and gives the id that they go by, if they have any.
    pub fn register(&mut self, patient: &Json, url: &str) -> Result<Option<String>, Cause> {
        let literal = Literal::parse(url);
        let identifiers: Vec<_> =
            list(&patient["identifier"]).iter().filter_map(identifier).collect();
        let id = match (patient["id"].as_str(), &literal) {
            (Some(id), _) | (None, &Some(Literal { id, .. })) => {
                self.on_server(literal.as_ref().map_or("", |literal| literal.server), id)
            }
            _ if !url.is_empty() => url.rsplit(':').next().unwrap_or(url).to_owned(),
            _ => match identifiers.iter().min() {
                Some(identifier) => identifier.clone(),
                None => return Ok(None),
            },
        };
        let person = self.people.entry(id.clone()).or_default();
        let differ = |a: &str, b: &str| !a.starts_with(b) && !b.starts_with(a);
        let system = |identifier: &'_ String| identifier.split('|').next().map(str::to_owned);
        let share_a_system = identifiers
            .iter()
            .any(|new| person.identifiers.iter().any(|old| system(old) == system(new)));
        let (birth, sex) = (text(&patient["birthDate"]), text(&patient["gender"]));
        if differ(&person.birth, birth) {
            return Err(Cause::SharedId(id, "date of birth"));
        } else if differ(&person.sex, sex) {
            return Err(Cause::SharedId(id, "sex"));
        } else if share_a_system && !identifiers.iter().any(|new| person.identifiers.contains(new))
        {
            return Err(Cause::SharedId(id, "identifiers"));
        }
        person.birth = person.birth.as_str().max(birth).to_owned();
        person.sex = person.sex.as_str().max(sex).to_owned();
        person.identifiers.extend(identifiers.iter().cloned());
        for identifier in identifiers {
            self.by_identifier.entry(identifier).or_default().insert(id.clone());
        }
        if !url.is_empty() {
            self.by_url.insert(unversioned(url).to_owned(), ("Patient".into(), id.clone()));
        }
        Ok(Some(id))
    }

    /// An id is one patient's only within a server.
    fn on_server(&mut self, server: &str, id: &str) -> String {
        if server.is_empty() {
            return id.to_owned();
        }
        let servers = self.servers.entry(id.to_owned()).or_default();
        if !servers.iter().any(|known| known == server) {
            servers.push(server.to_owned());
        }
        if servers[0] == server { id.to_owned() } else { format!("{server}/Patient/{id}") }
    }

    /// The id of the patient whom a resource is about. `url` is its entry's `fullUrl`.
    pub fn subject(&mut self, resource: &Json, url: &str) -> Result<Lookup<String>, Problem> {
        let (subject, kind) = (&resource["subject"], text(&resource["resourceType"]));
        let reference = text(&subject["reference"]);
        let not_a_patient = |other: &str| {
            Problem::left_out(format!("the {kind} is about a {other}, and not a patient"))
        };
        let unresolved = || {
            Problem::from(format!(
                "the {kind}'s subject, \"{reference}\", cannot be told from other patients"
            ))
        };
        if let Some(other) = subject["type"].as_str().filter(|other| !other.ends_with("Patient")) {
            return Err(not_a_patient(other));
        }
        if let Some((other, id)) = self.by_url.get(unversioned(reference)) {
            return if other == "Patient" {
                Ok(Lookup::Found(id.clone()))
            } else {
                Err(not_a_patient(other))
            };
        }
        if let Some(Literal { server, kind: other, id }) = Literal::parse(reference) {
            let server = Some(server)
                .filter(|server| !server.is_empty())
                .or(Literal::parse(url).map(|base| base.server));
            return match server.unwrap_or_default() {
                _ if other != "Patient" => Err(not_a_patient(other)),
                "" if self.servers.get(id).is_some_and(|servers| servers.len() > 1) => {
                    Err(unresolved())
                }
                server => Ok(Lookup::Found(self.on_server(server, id))),
            };
        }
        let identifiers: Vec<_> =
            match (contained(resource, reference), reference.strip_prefix("Patient?identifier=")) {
                (Some(inner), _) if inner["resourceType"] != "Patient" => {
                    return Err(not_a_patient(text(&inner["resourceType"])));
                }
                (Some(inner), _) => {
                    list(&inner["identifier"]).iter().filter_map(identifier).collect()
                }
                (_, Some(search)) if !search.contains('&') => vec![search.replace("%7C", "|")],
                _ => identifier(&subject["identifier"]).into_iter().collect(),
            };
        let holders: BTreeSet<_> =
            identifiers.iter().filter_map(|key| self.by_identifier.get(key)).flatten().collect();
        let uuid =
            reference.strip_prefix("urn:uuid:").filter(|&uuid| self.people.contains_key(uuid));
        // Another patient with this identifier may follow, so it is never found for certain.
        Ok(Lookup::NotYet(match (holders.first(), identifiers.iter().min(), uuid) {
            (.., Some(uuid)) => Ok(uuid.to_owned()),
            (Some(&id), ..) if holders.len() == 1 => Ok(id.clone()),
            (Some(_), Some(identifier), _) => {
                Err(format!("several patients have the identifier {identifier}").into())
            }
            (None, Some(identifier), _) => Ok(identifier.clone()),
            _ if reference.is_empty() => Err(format!("the {kind} names no patient").into()),
            _ => Err(unresolved()),
        }))
    }

    /// The name of the medication or specimen that a resource's `element` refers to. It is empty
    /// where there is no such element.
    pub fn name(&self, resource: &Json, element: &str) -> Lookup<String> {
        let reference = text(&resource[element]["reference"]);
        let relative =
            Literal::parse(reference).map(|literal| format!("{}/{}", literal.kind, literal.id));
        let noted = Some(reference)
            .filter(|reference| !reference.is_empty())
            .and_then(|reference| self.names.get(reference));
        let noted = noted.or_else(|| self.names.get(relative.as_ref()?)).map(String::as_str);
        let name = contained(resource, reference)
            .and_then(name_of)
            .or(noted)
            .filter(|name| !name.is_empty());
        let display = first(&resource[element], &["/display"]).to_owned();
        match name {
            Some(name) => Lookup::Found(name.to_owned()),
            None if reference.is_empty() => Lookup::Found(display),
            None => Lookup::NotYet(Ok(display)),
        }
    }
}

/// The resource inside `resource` that a reference such as `#p` names.
pub fn contained<'a>(resource: &'a Json, reference: &str) -> Option<&'a Json> {
    let id = reference.strip_prefix('#')?;
    list(&resource["contained"]).iter().find(|inner| inner["id"] == id)
}

fn name_of(resource: &Json) -> Option<&str> {
    match text(&resource["resourceType"]) {
        "Medication" => Some(words(&resource["code"])),
        "Specimen" => Some(words(&resource["type"])),
        _ => None,
    }
}
